"""What spanlake costs on AWS, from what its workers are measured to do."""
