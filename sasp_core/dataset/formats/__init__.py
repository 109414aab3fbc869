"""One module per label format. Each is a `Reader`, and `registry` lists them."""
