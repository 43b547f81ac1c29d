"""Evolution by ask and tell, and four genetic encodings of a network that use it."""
