"""The exams on inequalities: their files, sitting them, grading and scores."""
