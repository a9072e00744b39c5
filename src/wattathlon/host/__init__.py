"""What runs on a measured host, here or afar. Takes plain JSON, and runs on Python 3.8."""
