"""What an archive says about itself: its citation, its crate, its data dictionary and its methods."""
