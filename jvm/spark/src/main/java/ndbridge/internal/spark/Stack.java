package ndbridge.internal.spark;

/** Whether this jar fits the running Spark and Scala. It is Java, so that it runs where it does not. */
public final class Stack {
  private Stack() {}

  public static void check() {
    String obstacle = obstacle();
    if (!obstacle.isEmpty()) throw new UnsupportedOperationException(obstacle);
  }

  /** The reason why not, or "". */
  public static String obstacle() {
    return obstacle(
        org.apache.spark.package$.MODULE$.SPARK_VERSION(),
        scala.util.Properties.versionNumberString());
  }

  public static String obstacle(String spark, String scala) {
    // Spark 3.4 has too old a Jackson, and SQL rests on internals that a Spark 5 may change.
    if (!spark.matches("(3\\.5|4)\\..*"))
      return "ndbridge " + Build.RELEASE + " needs Spark 3.5 or 4, found Spark " + spark;
    String line = scala.replaceFirst("^(\\d+\\.\\d+).*", "$1");
    if (line.equals(Build.SCALA)) return "";
    return String.format(
        "this jar of ndbridge is for Scala %s, and Spark runs on Scala %s; use ndbridge-spark_%s",
        Build.SCALA, line, line);
  }
}
