<?xml version="1.0" encoding="UTF-8"?>
<OpenSearchDescription xmlns="http://a9.com/-/spec/opensearch/1.1/">
  <ShortName>Shoal</ShortName>
  <Description>Search {{ request.host }}</Description>
  <InputEncoding>UTF-8</InputEncoding>
  <Image width="16" height="16" type="image/svg+xml">{{ url_for("static", filename="icon.svg", _external=true) }}</Image>
  <Url type="text/html" template="{{ url_for('search.page', _external=true) }}?q={searchTerms}"/>
  <Url type="application/x-suggestions+json" template="{{ url_for('search.browser_suggestions', _external=true) }}?q={searchTerms}"/>
  <Url type="application/opensearchdescription+xml" rel="self" template="{{ url_for('search.opensearch', _external=true) }}"/>
</OpenSearchDescription>
