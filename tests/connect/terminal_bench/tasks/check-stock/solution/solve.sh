#!/bin/bash
set -e
cd /app
./tally reindex
./tally stock.csv > parts.txt
