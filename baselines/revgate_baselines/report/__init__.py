"""An analysis for people and for other programs: tables, figures, a page and exports."""
