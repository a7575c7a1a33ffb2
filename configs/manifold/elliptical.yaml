name: elliptical
