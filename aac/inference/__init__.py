"""A trained model in use: captions and subtitles for audio files."""
