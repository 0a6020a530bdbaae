"""A run is frozen inputs plus a journal; everything shown about it is replayed from those."""
