name: cranfield
