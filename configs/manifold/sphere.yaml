name: sphere
