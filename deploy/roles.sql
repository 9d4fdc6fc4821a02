-- Run once, by psql, when the Postgres volume is new.
\getenv owner_password QSTEAD_DATABASE_PASSWORD
\getenv reader_password QSTEAD_READER_PASSWORD

CREATE ROLE qstead LOGIN PASSWORD :'owner_password';
CREATE DATABASE qstead OWNER qstead;
REVOKE ALL ON DATABASE qstead FROM PUBLIC;

-- Each start of qstead grants this role the public views, and nothing else.
CREATE ROLE qstead_reader LOGIN PASSWORD :'reader_password';
GRANT CONNECT ON DATABASE qstead TO qstead_reader;
