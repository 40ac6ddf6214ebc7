#!/bin/bash
if [ "$(cat /app/sorted.txt)" = "ada
grace" ]; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
