import java.lang.management.ManagementFactory;
import java.nio.file.*;
import java.util.*;
import org.apache.lucene.analysis.CharArraySet;
import org.apache.lucene.analysis.en.EnglishAnalyzer;
import org.apache.lucene.document.*;
import org.apache.lucene.index.*;
import org.apache.lucene.queryparser.classic.MultiFieldQueryParser;
import org.apache.lucene.search.*;
import org.apache.lucene.store.FSDirectory;

/** Times Lucene's top 10. Reads documents and queries as bench.kernels writes them. */
public class LuceneTop {
    static final String[] FIELDS = {"title", "headings", "terms", "body"};
    static final long WARM_NANOS = 3_000_000_000L;

    public static void main(String[] args) throws Exception {
        Path folder = Path.of(args[0]);
        var analyzer = new EnglishAnalyzer(CharArraySet.EMPTY_SET);
        var directory = FSDirectory.open(folder.resolve("lucene"));
        try (var writer = new IndexWriter(directory, new IndexWriterConfig(analyzer));
                var lines = Files.newBufferedReader(folder.resolve("documents"))) {
            for (String line; (line = lines.readLine()) != null; ) {
                var document = new Document();
                String[] values = line.split("\t", -1);
                for (int i = 0; i < FIELDS.length; i++)
                    document.add(new TextField(FIELDS[i], values[i], Field.Store.NO));
                writer.addDocument(document);
            }
            writer.forceMerge(1);
        }
        var searcher = new IndexSearcher(DirectoryReader.open(directory));
        searcher.setQueryCache(null);
        var boosts = Map.of("title", 3f, "headings", 1f, "terms", 2.8f, "body", 1f);
        var parser = new MultiFieldQueryParser(FIELDS, analyzer, boosts);
        var groups = new LinkedHashMap<String, List<Query>>();
        for (String line : Files.readAllLines(folder.resolve("queries"))) {
            String[] parts = line.split("\t");
            groups.computeIfAbsent(parts[0], name -> new ArrayList<>()).add(parser.parse(parts[1]));
        }
        var clock = ManagementFactory.getThreadMXBean();
        for (var group : groups.entrySet()) {
            long best = Long.MAX_VALUE, until = System.nanoTime() + WARM_NANOS;
            for (int left = Integer.parseInt(args[1]); left > 0; ) {
                long started = clock.getCurrentThreadCpuTime();
                for (Query query : group.getValue())
                    searcher.search(query, new TopScoreDocCollectorManager(10, 10));
                best = Math.min(best, clock.getCurrentThreadCpuTime() - started);
                if (System.nanoTime() > until) left--;
            }
            System.out.println("[\"" + group.getKey() + "\", " + best / 1e9 / group.getValue().size() + "]");
        }
    }
}
