# A site for the stack to crawl, inside its own network.
services:
  site:
    image: ${SHOAL_PYTHON_IMAGE}
    init: true
    command: [python3, -m, http.server, --directory, /site, "8000"]
    volumes:
      - ${SITE_FOLDER}:/site:ro
