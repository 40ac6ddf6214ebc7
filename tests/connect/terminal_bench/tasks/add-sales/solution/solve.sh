#!/bin/bash
set -e
cd /app
./tally reindex
./tally sales.csv > total.txt
