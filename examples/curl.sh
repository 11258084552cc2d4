#!/bin/sh
# Speech into hello.mp3. Usage: sh curl.sh
curl --silent --show-error --fail-with-body "${FIRSTWORD_URL:-http://127.0.0.1:8880}/v1/audio/speech" \
    --header "Authorization: Bearer ${FIRSTWORD_API_KEY:-unused}" \
    --header "Content-Type: application/json" \
    --data '{"input": "The weather is very nice today."}' \
    --output hello.mp3
