name: movie_reviews
