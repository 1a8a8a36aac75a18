"""What servers share that changes too often for the store."""
