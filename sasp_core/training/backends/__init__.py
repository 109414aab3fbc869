"""What really trains. Only the training process imports these."""
