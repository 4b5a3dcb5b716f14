"""The exams on inequalities: planning them as runs, grading the replies, and scoring."""
