"""From raw videos to boxes: a name, a point, a track, and a detector that labels the rest."""
