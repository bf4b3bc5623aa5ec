from facemil.naming.namer import name_tracks as name_tracks
