name: spectahedron
