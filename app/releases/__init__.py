"""Which version is in service: the gate that each new one passes, promoting and rolling back."""
