"""What a run means. Every front end takes its figures and sentences from here, and only lays them out."""
