"""Tells webhooks of the relicensings that touch some manifests, and of the recorded projects' alerts."""
