"""The run folder, and other tools' files of word vectors."""
