name: wikipedia
