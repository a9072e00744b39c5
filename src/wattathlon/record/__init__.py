"""The recorder, phase markers and the recording format. Runs on Python 3.8 with no other package."""
