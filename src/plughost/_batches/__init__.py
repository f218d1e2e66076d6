"""An ordered map of one operation over many rows."""
