package ndbridge.spark;

import ndbridge.internal.spark.Provider;
import ndbridge.internal.spark.Relations;
import ndbridge.internal.spark.Stack;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SQLContext;
import org.apache.spark.sql.SaveMode;
import org.apache.spark.sql.execution.streaming.Sink;
import org.apache.spark.sql.sources.*;
import org.apache.spark.sql.streaming.OutputMode;
import org.apache.spark.sql.types.StructType;
import scala.Option;
import scala.collection.immutable.Map;

// Spark loads every registered source to find any, so this class must link on every Spark and Scala.
// It is Java, since scalac would call the traits' initializers, which only some Sparks have.

/**
 * The data source `format("ndbridge")`, for paths and temporary views. Spark finds it on the class
 * path and calls its methods, so a program never names it.
 *
 * {{{
 * df.write.format("ndbridge").mode("append").save("train")
 * val first = spark.read.format("ndbridge").option("version", 1).load("train")
 * }}}
 *
 * It runs on Spark 3.5 and 4. On a Spark that it does not fit, such as one of another Scala version,
 * using it throws an `UnsupportedOperationException`, and other sources work as ever.
 */
public final class DefaultSource
    implements DataSourceRegister,
        RelationProvider,
        SchemaRelationProvider,
        CreatableRelationProvider,
        StreamSinkProvider {

  /** The name to give to `format` and to `USING`, which is "ndbridge". */
  public String shortName() {
    return "ndbridge";
  }

  /** Reads the dataset or the single file at the option `path`. */
  public BaseRelation createRelation(SQLContext context, Map<String, String> parameters) {
    return createRelation(context, parameters, null);
  }

  /** Reads with declared columns, which must have the stored names and types. It takes no URL. */
  public BaseRelation createRelation(
      SQLContext context, Map<String, String> parameters, StructType schema) {
    Stack.check();
    return Relations.find(context, parameters, Option.apply(schema));
  }

  /** Writes the rows as one commit. */
  public BaseRelation createRelation(
      SQLContext context, SaveMode mode, Map<String, String> parameters, Dataset<Row> data) {
    Stack.check();
    return Provider.write(context, mode, parameters, data);
  }

  /** Makes a sink that commits each batch once. The output mode is "append" or "complete". */
  public Sink createSink(
      SQLContext context,
      Map<String, String> parameters,
      scala.collection.Seq<String> partitionColumns,
      OutputMode outputMode) {
    Stack.check();
    return Provider.sink(context, parameters, partitionColumns, outputMode);
  }

  /** The same, as a Spark on Scala 2.13 calls it. */
  public Sink createSink(
      SQLContext context,
      Map<String, String> parameters,
      scala.collection.immutable.Seq<String> partitionColumns,
      OutputMode outputMode) {
    scala.collection.Seq<String> columns = partitionColumns;
    return createSink(context, parameters, columns, outputMode);
  }
}
