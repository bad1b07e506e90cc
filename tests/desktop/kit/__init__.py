"""Drives the real app: a desktop of its own, the window, the tray and other nodes."""
