"""The sentences that stand beside the standard texts."""
