"""The torch backend, which computes any torch module on any device."""
