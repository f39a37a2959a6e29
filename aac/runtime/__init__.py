"""Devices, precision, and the tuning that makes a CPU fast."""
