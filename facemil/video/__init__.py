"""From a video to shots and face tracks."""
