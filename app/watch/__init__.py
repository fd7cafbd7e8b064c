"""Tells a webhook of the relicensings that touch some manifests."""
