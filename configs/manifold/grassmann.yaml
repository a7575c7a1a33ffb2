name: grassmann
