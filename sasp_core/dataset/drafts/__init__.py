"""What every reader notes, and the checks that turn it into a Dataset."""
