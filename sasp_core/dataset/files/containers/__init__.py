"""Files that hold other files or pictures, a reader for each kind. Only `members` opens them."""
