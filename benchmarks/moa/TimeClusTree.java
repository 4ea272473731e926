import com.yahoo.labs.samoa.instances.DenseInstance;
import com.yahoo.labs.samoa.instances.Instance;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.StringJoiner;
import moa.cluster.Cluster;
import moa.clusterers.clustree.ClusTree;

/**
 * Times MOA's ClusTree on a file of little-endian doubles, and prints its rate and leaves as JSON.
 * Arguments: FILE DIMENSIONS BUDGET REPEATS
 */
public class TimeClusTree {
    static final double WARM_UP_SECONDS = 4; // until the JIT compiler has done its work

    public static void main(String[] arguments) throws IOException {
        Instance[] points = read(Path.of(arguments[0]), Integer.parseInt(arguments[1]));
        int budget = Integer.parseInt(arguments[2]);
        int repeats = Integer.parseInt(arguments[3]);

        // MOA's default height, or less if that passes the budget.
        int height = new ClusTree().maxHeightOption.getValue() + 1;
        ClusTree tree;
        do {
            tree = train(points, --height);
        } while (tree.getMicroClusteringResult().size() > budget);

        double warm = cpuSeconds() + WARM_UP_SECONDS;
        while (cpuSeconds() < warm) {
            train(points, height);
        }

        double rate = 0;
        for (int run = 0; run < repeats; run++) {
            double start = cpuSeconds();
            tree = train(points, height);
            rate = Math.max(rate, points.length / (cpuSeconds() - start));
        }

        StringJoiner centres = new StringJoiner(",", "[", "]");
        StringJoiner weights = new StringJoiner(",", "[", "]");
        for (Cluster leaf : tree.getMicroClusteringResult().getClustering()) {
            centres.add(Arrays.toString(leaf.getCenter()));
            weights.add(Double.toString(leaf.getWeight()));
        }
        System.out.printf(
                "{\"height\": %s, \"rate\": %s, \"centres\": %s, \"weights\": %s}%n",
                height, rate, centres, weights);
    }

    static ClusTree train(Instance[] points, int height) {
        ClusTree tree = new ClusTree();
        tree.maxHeightOption.setValue(height);
        tree.horizonOption.setValue(points.length); // the stream is steady, so little need be forgotten
        tree.prepareForUse();
        for (Instance point : points) {
            tree.trainOnInstanceImpl(point);
        }
        return tree;
    }

    static Instance[] read(Path file, int dimensions) throws IOException {
        DoubleBuffer values =
                ByteBuffer.wrap(Files.readAllBytes(file)).order(ByteOrder.LITTLE_ENDIAN).asDoubleBuffer();
        Instance[] points = new Instance[values.remaining() / dimensions];
        for (int row = 0; row < points.length; row++) {
            double[] point = new double[dimensions];
            values.get(point);
            points[row] = new DenseInstance(1, point);
        }
        return points;
    }

    /** Of the whole process, so that collecting garbage counts. */
    static double cpuSeconds() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos() / 1e9;
    }
}
