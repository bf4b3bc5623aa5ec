"""The review app: a local web app for checking and correcting a run. docs/review.md is its manual.

server.py answers the browser, pages.py gives the data of each page, and questions.py chooses what to ask,
going by likeness.py. app.js and controls.js draw the pages with the report's views.
"""
