"""The Ethernet chip and the network behind it."""
