#!/bin/bash
set -e
cd /app
sed -n 's/^port=//p' service.conf > port.txt
