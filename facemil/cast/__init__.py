"""Who is there: tracks grouped into people."""
