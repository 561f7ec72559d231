"""The founding fights, played by the real Flagger, kapp, Flux, Helm and ACK. See docs/peers.md."""
