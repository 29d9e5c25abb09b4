"""The Delta log reader."""
