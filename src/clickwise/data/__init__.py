"""From files and frames to encoded rows."""
