name: scifact
