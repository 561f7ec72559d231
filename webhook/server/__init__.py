"""`fieldkeeper serve`: HTTP, TLS and reporting around the admission logic."""
