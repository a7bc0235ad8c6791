"""The topics of documents, by LDA."""
