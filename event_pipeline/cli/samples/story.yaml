# The demo's narration, with one act for each table. It says only what each file is; what becomes of the file is
# reported as it happens.
- opening: >-
    Three festivals send their line-ups, each under its own headers. The goal is one table, with no change to its
    schema that a person has not approved.
  table: events.music_events

  steps:
    - title: The first line-up
      file: lantern_fields/lineup.csv
      text: There is no table yet, and creating one is DDL.

    - title: The same facts in other words
      file: tidewater/shows.csv
      text: Another festival writes "Performer" for the artist, "Location" for the stage, and so on.
      # What a reviewer would answer, if asked.
      meanings:
        Show ID: event_id
        Performer: artist_name
        Location: stage
        Starts At: start_time
        Ticket Cost: ticket_price

    - title: Two fields that the table lacks
      file: northlight/programme.csv
      text: The third festival also sends each act's genre and sponsor.
      meanings:
        performance_id: event_id
        band: artist_name
        ticket_cost: ticket_price

    - title: A file about something else
      file: box_office/customers.csv
      text: Somebody drops a customer list into the same inbox.
      is_stranger: true

  query_title: Every partner in one table
  queries:
    - |
      SELECT _partner, artist_name, stage, ticket_price, genre
      FROM events.music_events
      WHERE _line <= 3  -- each file's first two rows
      ORDER BY _row_key

- opening: That table grew from its files. If you know what table you want, you can declare it first.
  table: events.ticket_sales

  declaration:
    title: Declare a table
    file: tables/events.ticket_sales.md
    text: This page gives the table of ticket sales its fields, types and rules.

  steps:
    - title: A file with a header too many, and a bad row
      file: box_office/sales.csv
      text: The box office also says which till made each sale. Further down, somebody has typed 400 tickets for 4.
      meanings:
        Sale ID: sale_id
        Pass: pass
        Tickets: tickets
        Till: _other

  query_title: The declared columns, with nothing lost
  queries:
    - SELECT sale_id, pass, tickets, _other FROM events.ticket_sales
    - SELECT _line, reason FROM events_quarantine.ticket_sales
