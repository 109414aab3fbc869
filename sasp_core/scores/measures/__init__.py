"""What predictions are worth: mAP, calibration and intervals."""
