"""The card for the coming or current trading day."""
