-- The next run that cannot draw a week records it.
CREATE TABLE held_weeks (week DATE, cause VARCHAR);
